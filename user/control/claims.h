// The most bytes that the daemon takes of each thing said about a tool call.
#pragma once

#define CLAIM_NAME_BYTES 256
#define CLAIM_ID_BYTES 128
#define CLAIM_TEXT_BYTES 1024 // A rule, a reason or a path.
#define CLAIM_ARGS_BYTES 6144
