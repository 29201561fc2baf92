find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The module holds the whole library, and exports none of it.
file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE ${binding_sources})
target_link_libraries(_core PRIVATE montegrad_internals $<$<BOOL:${MONTEGRAD_WITH_CUDA}>:CUDA::cudart_static>)
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/binding/exports.map)
target_compile_definitions(_core PRIVATE MONTEGRAD_INSIDE)
# A call spends microseconds here, and more optimising would double the build.
target_compile_options(_core PRIVATE -O1)
set(package ${CMAKE_CURRENT_BINARY_DIR}/montegrad)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN
  UNITY_BUILD ${MONTEGRAD_UNITY_BUILD})
install(TARGETS _core DESTINATION montegrad COMPONENT python EXCLUDE_FROM_ALL)
# The wheel carries the shared libraries that a compiler does not bring.
foreach(library hwy::hwy fmt::fmt)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    install(FILES $<TARGET_FILE:${library}> RENAME $<TARGET_SONAME_FILE_NAME:${library}> DESTINATION montegrad
      COMPONENT python EXCLUDE_FROM_ALL)
  endif()
endforeach()

# With these links, PYTHONPATH=build/python imports the package from the build.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/montegrad montegrad/*.py montegrad/*.pyi montegrad/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/montegrad/${module} ${package}/${module} SYMBOLIC)
endforeach()
