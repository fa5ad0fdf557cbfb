// Attention for 16 query rows by one warp, on the tensor cores. v3 introduces it, and v4 to v6 feed it better.
//
// A fragment is a 16 x 16 matrix spread over the registers of a warp's 32 lanes. WMMA does not say which lane holds
// which element, so work that needs to know an element's row goes through shared memory:
//
//     score()       S = Q K^T       fragments -> shared
//     softmax()     P = exp(S - m)  shared -> two lanes a row -> shared
//     accumulate()  O += P V        shared -> fragments
#pragma once

#include <mma.h>

#include "attention.cuh"

namespace wmma = nvcuda::wmma;

constexpr int FRAGMENT = 16;  // rows and columns of a fragment
constexpr int STEP = 32;      // keys per softmax update
constexpr unsigned ALL_LANES = 0xffffffff;

using FragmentA = wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major>;
template <typename Layout>
using FragmentB = wmma::fragment<wmma::matrix_b, 16, 16, 16, half, Layout>;
using Accumulator = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

// Where element (i, j) of a matrix lies, when its rows or its columns are `pitch` elements apart.
template <typename Layout>
__device__ int offset(int i, int j, int pitch);
template <>
__device__ inline int offset<wmma::row_major>(int i, int j, int pitch) { return i * pitch + j; }
template <>
__device__ inline int offset<wmma::col_major>(int i, int j, int pitch) { return j * pitch + i; }

// One warp's own piece of shared memory. Its rows have room to spare, for a reason that v6 explains.
constexpr int PITCH = STEP + 8;
struct alignas(32) Scratch {
    float scores[FRAGMENT][PITCH];
    half weights[FRAGMENT][PITCH];
};

// 2^x in one instruction. exp2f() adds three more to get results below 1e-38 right, which no weight needs.
__device__ inline float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Two numbers, rounded to float16, as one 32-bit word.
__device__ inline unsigned pack(float low, float high) {
    const half2 pair = __floats2half2_rn(low, high);
    return reinterpret_cast<const unsigned&>(pair);
}

template <int DIM>
class WarpRows {
    static constexpr int QUADS = STEP / 8;  // the two lanes of a row take turns at its scores, four at a time

    const Work& work;
    Scratch& scratch;
    const int first_row;
    const int lane = threadIdx.x % 32;
    const int row = lane / 2, side = lane % 2;

    FragmentA query[DIM / FRAGMENT];
    Accumulator acc[DIM / FRAGMENT];
    float row_max = -3.4e38f;  // finite, since a masked score minus -inf would be NaN
    float row_sum = 0;         // of this lane's half of the row

  public:
    // Load the warp's rows of Q into fragments, where they stay. They pass through shared memory, because
    // load_matrix_sync() always reads 16 rows and Q may end sooner.
    __device__ WarpRows(const Work& work, int first_row, Scratch& scratch)
        : work(work), scratch(scratch), first_row(first_row) {
#pragma unroll
        for (int column = 0; column < DIM; column += STEP) {
            for (int i = 0; i < FRAGMENT; ++i) scratch.weights[i][lane] = work.q.at(first_row + i, column + lane);
            __syncwarp();  // all lanes have written before any reads
#pragma unroll
            for (int j = 0; j < STEP; j += FRAGMENT) {
                wmma::load_matrix_sync(query[(column + j) / FRAGMENT], &scratch.weights[0][j], PITCH);
                wmma::fill_fragment(acc[(column + j) / FRAGMENT], 0.0f);
            }
            __syncwarp();  // all lanes have read before any writes again
        }
    }

    // S = Q K^T for STEP keys. `k_t` is K^T, (DIM, STEP), stored as Layout with `pitch` elements between its lines.
    template <typename Layout>
    __device__ void score(const half* k_t, int pitch) {
#pragma unroll
        for (int key = 0; key < STEP; key += FRAGMENT) {
            Accumulator scores;
            wmma::fill_fragment(scores, 0.0f);
#pragma unroll
            for (int column = 0; column < DIM; column += FRAGMENT) {
                FragmentB<Layout> keys;
                wmma::load_matrix_sync(keys, k_t + offset<Layout>(column, key, pitch), pitch);
                wmma::mma_sync(scores, query[column / FRAGMENT], keys, scores);
            }
            wmma::store_matrix_sync(&scratch.scores[0][key], scores, PITCH, wmma::mem_row_major);
        }
        __syncwarp();  // the scores are whole before softmax() reads them
    }

    // One online softmax update, from the scores of the keys that begin at `first_key`.
    __device__ void softmax(int first_key) {
        const float scale = work.scale * 1.44269504f;  // e^x = 2^(x log2 e)
        const int visible = work.visible_keys(first_row + row) - first_key;
        const float masked = __int_as_float(0xff800000);  // -inf

        float scores[QUADS][4], new_max = row_max;
#pragma unroll
        for (int i = 0; i < QUADS; ++i) {
            const int key = 8 * i + 4 * side;
            const float4 quad = *reinterpret_cast<const float4*>(&scratch.scores[row][key]);
            const float raw[4] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                scores[i][j] = key + j < visible ? raw[j] * scale : masked;
                new_max = fmaxf(new_max, scores[i][j]);
            }
        }
        new_max = fmaxf(new_max, __shfl_xor_sync(ALL_LANES, new_max, 1));  // with the row's other lane

        const float rescale = fast_exp2(row_max - new_max);  // restates the old terms against the new maximum
        row_max = new_max;
        row_sum *= rescale;
#pragma unroll
        for (int i = 0; i < QUADS; ++i) {
            float weights[4];
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                weights[j] = fast_exp2(scores[i][j] - new_max);
                row_sum += weights[j];
            }
            const uint2 quad = {pack(weights[0], weights[1]), pack(weights[2], weights[3])};
            *reinterpret_cast<uint2*>(&scratch.weights[row][8 * i + 4 * side]) = quad;
        }
        __syncwarp();  // the weights are whole, and the scores may be overwritten

        if (__any_sync(ALL_LANES, rescale != 1.0f)) scale_rows(rescale);  // new maxima grow rare as the keys go by
    }

    // O += P V for the same STEP keys. `v` is (STEP, DIM), row-major with `pitch` elements between its rows.
    __device__ void accumulate(const half* v, int pitch) {
#pragma unroll
        for (int key = 0; key < STEP; key += FRAGMENT) {
            FragmentA weights;
            wmma::load_matrix_sync(weights, &scratch.weights[0][key], PITCH);
#pragma unroll
            for (int column = 0; column < DIM; column += FRAGMENT) {
                FragmentB<wmma::row_major> values;
                wmma::load_matrix_sync(values, v + key * pitch + column, pitch);
                wmma::mma_sync(acc[column / FRAGMENT], weights, values, acc[column / FRAGMENT]);
            }
        }
    }

    // Divide by the row sums, and write the rows that exist. A row that saw no key is zero.
    __device__ void store() {
        const float sum = row_sum + __shfl_xor_sync(ALL_LANES, row_sum, 1);
        scale_rows(sum == 0 ? 0.0f : 1.0f / sum);
#pragma unroll
        for (int column = 0; column < DIM; column += STEP) {
#pragma unroll
            for (int j = 0; j < STEP; j += FRAGMENT) {
                const Accumulator& part = acc[(column + j) / FRAGMENT];
                wmma::store_matrix_sync(&scratch.scores[0][j], part, PITCH, wmma::mem_row_major);
            }
            __syncwarp();  // all lanes have written before any reads
            for (int i = 0; i < min(FRAGMENT, work.out.length - first_row); ++i) {
                work.out.row(first_row + i)[column + lane] = __float2half(scratch.scores[i][lane]);
            }
            __syncwarp();  // all lanes have read before any writes again
        }
    }

  private:
    // Multiply each row of O by its own factor. Fragments of one type share one layout, whatever it is: so write
    // each factor across a whole row, load that as an accumulator, and multiply element by element.
    __device__ void scale_rows(float factor) {
#pragma unroll
        for (int column = 4 * side; column < FRAGMENT; column += 8) {
            *reinterpret_cast<float4*>(&scratch.scores[row][column]) = make_float4(factor, factor, factor, factor);
        }
        __syncwarp();  // all lanes have written before any reads
        Accumulator factors;
        wmma::load_matrix_sync(factors, &scratch.scores[0][0], PITCH, wmma::mem_row_major);
        __syncwarp();  // all lanes have read before any writes again
#pragma unroll
        for (Accumulator& part : acc) {
#pragma unroll
            for (int i = 0; i < part.num_elements; ++i) part.x[i] *= factors.x[i];
        }
    }
};
