// Decides which names a sandbox may look up, and puts the answers in force.
#pragma once

#include "control/resolver_protocol.h"

// Turns the resolver's message into the answer to it.
void lookups_answer(struct resolver_message *message);
