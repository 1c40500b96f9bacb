#include "base/fourier.h"

#include "base/workspace.h"

#include <fftw3.h>
#include <stdlib.h>

void mf_plan_fourier(mf_fourier *fourier) {
  const void *mark = mf_mark();
  const size_t room = fourier->size > MF_COSINE_SIZE ? fourier->size : MF_COSINE_SIZE;
  fftw_complex *from = MF_NEW(fftw_complex, room), *to = MF_NEW(fftw_complex, room);
  /* FFTW_ESTIMATE times nothing, so the plans, and with them the rounding, are the same in every run. But it would use
   * any wisdom that another library has left, which is therefore set aside meanwhile. */
  char *wisdom = fftw_export_wisdom_to_string();
  fftw_forget_wisdom();
  fourier->complex_plan = fftw_plan_dft_1d((int)fourier->size, from, to, FFTW_FORWARD, FFTW_ESTIMATE);
  fourier->cosine_plan = fftw_plan_r2r_1d(MF_COSINE_SIZE, (double *)from, (double *)to, FFTW_REDFT10, FFTW_ESTIMATE);
  if (wisdom) fftw_import_wisdom_from_string(wisdom);
  free(wisdom);
  mf_release(mark);
}

void mf_free_fourier(mf_fourier *fourier) {
  if (fourier->complex_plan) fftw_destroy_plan(fourier->complex_plan);
  if (fourier->cosine_plan) fftw_destroy_plan(fourier->cosine_plan);
  fourier->complex_plan = fourier->cosine_plan = NULL;
}

void mf_fourier_transform(const mf_fourier *fourier, mf_complex *from, mf_complex *to) {
  fftw_execute_dft(fourier->complex_plan, (fftw_complex *)from, (fftw_complex *)to);
}

void mf_cosine_transform(const mf_fourier *fourier, double *from, double *to) {
  fftw_execute_r2r(fourier->cosine_plan, from, to);
}
