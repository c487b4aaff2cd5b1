#pragma once

#include "base/memory.h"
#include "shared/endpoint.h"

typedef VECTOR(struct pk_endpoint) endpoints;

// Where TCP sockets listen in this network namespace. Free the items.
endpoints listeners_list(void);
