// Checks the interpreter itself. CUDA's maths functions and integer division use most of PTX, and must agree with the
// host's on ordinary, extreme and special values.
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdio>
#include <limits>
#include <random>

namespace {

constexpr int count = 4096, functions = 20;

template <class T>
__host__ __device__ void evaluate(T x, T y, T* out) {
  const auto a = static_cast<long long>(std::fmin(std::fmax(x, T(-1e18)), T(1e18)));
  const auto b = static_cast<int>(std::fmin(std::fmax(y, T(-1e9)), T(1e9))) | 1;
  const T results[functions] = {std::exp(x),
                                std::expm1(x),
                                std::log(x),
                                std::log1p(x),
                                std::sin(x),
                                std::cos(x),
                                std::tan(x),
                                std::atan2(x, y),
                                std::tanh(x),
                                std::erf(x),
                                std::erfc(x),
                                std::sqrt(x),
                                std::pow(x, y),
                                std::lgamma(std::abs(x) + 3),
                                x / y,
                                std::floor(x),
                                std::fmod(x, y),
                                std::fmax(x, y),
                                static_cast<T>(a / b),
                                static_cast<T>(a % b >> 3)};
  for (int k = 0; k < functions; ++k) out[k] = results[k];
}

template <class T>
__global__ void evaluate_all(const T* in, T* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  evaluate(in[i], in[count + i], out + i * functions);
}

template <class T>
int mismatches() {
  using Limits = std::numeric_limits<T>;
  const T special[8] = {
      0, 1, -1, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min(), Limits::max()};
  T *in = nullptr, *out = nullptr;
  if (cudaMallocManaged(&in, 2 * count * sizeof(T)) != cudaSuccess) return 1;
  if (cudaMallocManaged(&out, functions * count * sizeof(T)) != cudaSuccess) return 1;
  std::mt19937 random(1);
  std::normal_distribution<T> normal;
  for (int i = 0; i < 2 * count; ++i) in[i] = std::ldexp(normal(random), normal(random) * (i % 2 == 0 ? 2 : 30));
  for (int i = 0; i < 64; ++i) in[i] = special[i % 8], in[count + i] = special[i / 8];
  evaluate_all<<<count / 128, 128>>>(in, out);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;

  int found = 0;
  for (int i = 0; i < count; ++i) {
    T expected[functions];
    evaluate(in[i], in[count + i], expected);
    for (int k = 0; k < functions; ++k) {
      const T got = out[i * functions + k],
              tolerance = 8 * (Limits::epsilon() * std::abs(expected[k]) + Limits::denorm_min());
      if (std::isnan(expected[k])   ? std::isnan(got)
          : std::isinf(expected[k]) ? got == expected[k]
                                    : std::abs(got - expected[k]) <= tolerance)
        continue;
      if (++found <= 10)
        std::printf("function %d of %a, %a: %a and not %a\n", k, in[i], in[count + i], got, expected[k]);
    }
  }
  return found;
}

TEST(Simulator, ComputesWhatTheHostDoes) {
  EXPECT_EQ(mismatches<float>(), 0);
  EXPECT_EQ(mismatches<double>(), 0);
}

// NVRTC finds these in the arithmetic of small indices.
__global__ void dot_products(int* values) {
  const int a = values[0], b = values[1];
  const unsigned unsigned_a = a, unsigned_b = b;
  values[0] = __dp2a_lo(a, b, 7);
  values[1] = __dp2a_hi(a, b, 7);
  values[2] = __dp4a(a, b, 7);
  values[3] = static_cast<int>(__dp2a_lo(unsigned_a, unsigned_b, 7U));
  values[4] = static_cast<int>(__dp4a(unsigned_a, unsigned_b, 7U));
}

TEST(Simulator, MultipliesPackedFields) {
  int* values = nullptr;
  ASSERT_EQ(cudaMallocManaged(&values, 5 * sizeof(int)), cudaSuccess);
  values[0] = 0x0102fffe, values[1] = 0x04fd05ff;
  dot_products<<<1, 1>>>(values);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  EXPECT_EQ(values[0], 7 + -2 * -1 + 258 * 5);
  EXPECT_EQ(values[1], 7 + -2 * -3 + 258 * 4);
  EXPECT_EQ(values[2], 7 + -2 * -1 + -1 * 5 + 2 * -3 + 1 * 4);
  EXPECT_EQ(values[3], 7 + 65534 * 255 + 258 * 5);
  EXPECT_EQ(values[4], 7 + 254 * 255 + 255 * 5 + 2 * 253 + 1 * 4);
}

}  // namespace
