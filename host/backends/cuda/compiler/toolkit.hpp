// Where the parts of the CUDA toolkit are at run time. Every path here is absolute: a relative one would let the
// working directory supply code.
#pragma once

#include <filesystem>
#include <vector>

namespace montegrad::cuda {

using Paths = std::vector<std::filesystem::path>;

/// The absolute paths in an environment variable, which may list several with colons between them.
Paths paths_in(const char* variable);

/// The folders that may hold a toolkit, or a part of one, best first.
Paths toolkit_roots();

/// The files with this name in the roots' library folders, then what the loader may safely be asked for.
Paths library_candidates(const Paths& roots, const std::string& file);

/// The folders that together hold cuRAND's Philox header and all that it includes. None, if one of those is missing.
Paths curand_include_folders(const Paths& roots);

}  // namespace montegrad::cuda
