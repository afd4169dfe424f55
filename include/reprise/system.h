/* What Reprise finds on this machine. The conventions of reprise.h apply. */
#ifndef REPRISE_SYSTEM_H_
#define REPRISE_SYSTEM_H_

#include <reprise/reprise.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Loads every library that a device may need, and gives a JSON object in UTF-8, which the caller
 * passes to rp_free. `reprise doctor` prints it. It has "processor", "gpu_count" and "libraries".
 * Each library has a "name", and either its "path" and perhaps "version", or a "problem" that says
 * what to install. Later versions only add fields. */
RP_API rp_status rp_system_describe(char** json);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_SYSTEM_H_ */
