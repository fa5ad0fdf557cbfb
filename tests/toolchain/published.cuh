#pragma once

template <bool TWICE>
__global__ void in_header(int* theirs) { theirs[threadIdx.x] = TWICE ? 34 : 17; }
