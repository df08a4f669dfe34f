cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(SurgicalPlanning)

# The Extensions Index reads these from the web. Whoever publishes the repository sets its address.
set(SurgicalPlanning_URL "https://example.org/SurgicalPlanning" CACHE STRING "The repository's page")
set(SurgicalPlanning_FILES_URL "${SurgicalPlanning_URL}/raw/main" CACHE STRING "Its raw files")

set(EXTENSION_HOMEPAGE "${SurgicalPlanning_URL}")
set(EXTENSION_CONTRIBUTORS "The SurgicalPlanning contributors")
set(EXTENSION_DESCRIPTION "Plans certified curved paths for drills, guidewires and needles past structures at risk. Research software, not a medical device.")
set(EXTENSION_ICONURL "${SurgicalPlanning_FILES_URL}/Resources/SurgicalPlanning.png")
set(EXTENSION_SCREENSHOTURLS "${SurgicalPlanning_FILES_URL}/Resources/Screenshots/planned.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})
include(CMake/ModuleFiles.cmake)

add_subdirectory(SurgicalPlanning)
add_subdirectory(SegmentationModule)
add_subdirectory(TrajectoryModule)
add_subdirectory(ToolPoseModule)
add_subdirectory(CohortModule)
if(BUILD_TESTING)
  add_subdirectory(Testing/slicer)
endif()

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
