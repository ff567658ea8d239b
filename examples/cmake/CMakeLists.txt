# FC=cufc cmake -B build && cmake --build build && build/integrate
cmake_minimum_required(VERSION 3.20)
project(integrate Fortran)

add_library(quadrature quadrature.cuf)
add_executable(integrate main.cuf)
target_link_libraries(integrate quadrature)

# CMake takes cufc for gfortran, so it must be told what a .cuf file is.
set_source_files_properties(quadrature.cuf main.cuf PROPERTIES LANGUAGE Fortran)
