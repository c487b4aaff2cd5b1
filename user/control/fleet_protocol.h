// Reads the fleet's stream for `picket events`, `report`, `replay` and `dashboard`:
//   picket-fleet read [--credentials=FILE] [--host=NAME] [--since=MICROSECONDS] [--follow] [--qualify] --
// It prints records, one a line. Among them are notes, which no host's record can pass for.
#pragma once

// A note goes on with one of the states below, and perhaps a "reason".
#define READER_NOTE "{\"v\":1,\"type\":\"reader\",\"op\":\""
#define READER_CURRENT "current" // It has printed all that there is.
#define READER_OFFLINE "offline" // It follows, and waits for a server.
#define READER_FAILED "failed"   // The last line.
