#pragma once

#include <montegrad/external.hpp>

/// Enqueues a user's kernel on the buffers' stream. A row's cost is `scale` times the sum of the squares of its draws.
void enqueue_squares(const montegrad::ExternalBuffers<float>& buffers, unsigned rows, float scale);
