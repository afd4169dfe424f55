# Fails unless PTXAS assembles each of MODULES for ARCHITECTURE without spills or local memory.
foreach(module IN LISTS MODULES)
  execute_process(
    COMMAND ${PTXAS} -arch=${ARCHITECTURE} --warn-on-spills --warn-on-local-memory-usage
      --warning-as-error ${module} -o /dev/null
    COMMAND_ERROR_IS_FATAL ANY)
endforeach()
