// Each of these plans one kind of instruction, once, and returns what runs it.
#pragma once

#include "host/backends/cpu/arrays/frame.hpp"

namespace montegrad::cpu {

Step plan_copy(const Resolved& r);
Step plan_map(const Resolved& r);
Step plan_indexed(const Resolved& r);  // a gather or a scatter
Step plan_rows(const Resolved& r);     // a cumsum or a search
Step plan_fail(const Resolved& r);
Step plan_reduce(const Resolved& r);
Step plan_substitution(const Resolved& r);
Step plan_noise(const Resolved& r, const ir::NoiseSite& site);
Step plan_sobol(const Resolved& r);

}  // namespace montegrad::cpu
