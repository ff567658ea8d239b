#include "measuring.cuh"

void run_advection();
void run_pdv();
void run_fluxes();
void run_cloud();
void run_tracer();
void run_tensor();
void run_elastic();
void run_density();
void run_push();
void run_restriction();

int main() {
  if (wanted("advection")) run_advection();
  if (wanted("pdv")) run_pdv();
  if (wanted("fluxes")) run_fluxes();
  if (wanted("cloud")) run_cloud();
  if (wanted("tracer")) run_tracer();
  if (wanted("tensor")) run_tensor();
  if (wanted("elastic")) run_elastic();
  if (wanted("density")) run_density();
  if (wanted("push")) run_push();
  if (wanted("restriction")) run_restriction();
}
