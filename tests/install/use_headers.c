/* Only compiled, for the warnings that a macro gives where it is used. */
#include <reprise/reprise.h>

const rp_kernel_options kDefaults = RP_INIT(rp_kernel_options);

rp_status count(void) {
  rp_stats stats = RP_INIT(rp_stats);
  return rp_stats_get(&stats);
}
