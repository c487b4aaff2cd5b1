// picket-resolver: answers the sandboxes' DNS. It parses what the network sends, so it has no rights.
#include "base/helper.h"
#include "base/memory.h"
#include "resolver/resolver.h"

struct event_base *loop;

int main(void)
{
    int status = helper_begin();
    if (status)
        return status;
    loop = must(event_base_new());
    channel_start();
    return event_base_dispatch(loop) < 0;
}
