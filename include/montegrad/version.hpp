#pragma once

// The build reads the version from these lines. They are macros so that `#if` can test them.
// NOLINTBEGIN(modernize-macro-to-enum)
#define MONTEGRAD_VERSION_MAJOR 1
#define MONTEGRAD_VERSION_MINOR 1
#define MONTEGRAD_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)
