function(reprise_add_pytest name)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_property(TEST ${name} PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endfunction()

reprise_add_pytest(python . --ignore-glob=test_cuda*.py --ignore=test_docs.py
  --ignore=test_models.py)
# Capturing PyTorch's logs would turn its tracing on.
reprise_add_pytest(models test_models.py -p no:logging)
reprise_add_pytest(docs test_docs.py)
if(TARGET reprise_cuda)
  file(GLOB cuda_tests CONFIGURE_DEPENDS test_cuda*.py)
  list(FILTER cuda_tests EXCLUDE REGEX "test_cuda_(inductor|triton).py$")
  reprise_add_pytest(python_cuda_sim ${cuda_tests})
  # Apart, so that the others run with no PyTorch in their process.
  reprise_add_pytest(triton_sim test_cuda_triton.py test_cuda_inductor.py -p no:logging)
  set_property(TEST python_cuda_sim triton_sim APPEND PROPERTY ENVIRONMENT
    LD_LIBRARY_PATH=$<TARGET_FILE_DIR:reprise_sim> REPRISE_CUBLASLT=$<TARGET_FILE:reprise_sim_cublas>)
  # For older GPUs Triton uses few of the matrix instructions.
  set_property(TEST triton_sim APPEND PROPERTY ENVIRONMENT REPRISE_SIM_COMPUTE=90)
endif()
