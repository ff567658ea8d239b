C     Blanks mean nothing, loops may share their last statement, and
C     whatever follows column 72 is ignored.
! flags: -cuda
      MODULE GRIDS
      CONTAINS
      ATTRIBUTES(GLOBAL) SUB ROUTINE FILL(K, M)                         SEQ00010
      DIMENSION K(M, M)
      VALUE M
      DO 10 J = 1, M
      DO 10 I = THREAD IDX%X, M,
     &          BLOCKDIM%X
   10 K(I, J) = 1 0 * I + J
      END SUBROUTINE
      END MODULE

      USE GRIDS
      INTEGER K(3, 3), KD(3, 3)
      ATTRIBUTES(DEVICE) KD
      CALL FILL<<<1, 2>>>(KD, 3)
      K = KD
      IF (K(3, 2) .NE. 32 .OR. K(1, 3) .NE. 13) STOP 1
C$CUF KERNEL DO(2)
      DO 30 J = 1, 3
         DO 20 I = 1, 3
            KD(I, J) = -KD(I, J)
   20    CONTINUE
   30 CONTINUE
      K = KD
      IF (K(2, 2) .NE. -22) STOP 2
      WRITE (*, 40)
   40 FORMAT (2Hok)
      END
