#include "measuring.cuh"

void run_allocation();
void run_transfers();
void run_expressions();

int main() {
  if (wanted("allocation")) run_allocation();
  if (wanted("transfers")) run_transfers();
  if (wanted("expressions")) run_expressions();
}
