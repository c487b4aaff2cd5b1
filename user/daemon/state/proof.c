#include "daemon/state/proof.h"

#include "base/clock.h"
#include "base/error.h"
#include "daemon/state/daemon.h"

static uint64_t proven_at;

int proof_renew(void)
{
    if (proven_at && clock_since_boot() - proven_at < NS_PER_SECOND)
        return 0;
    TRY(kernel_prove_enforcing(&picketd.kernel));
    proven_at = clock_since_boot();
    return 0;
}

uint64_t proof_time(void)
{
    return proven_at;
}
