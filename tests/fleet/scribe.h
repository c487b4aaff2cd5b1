// Writes a simulated host's log with the daemon's own writer, as lines on standard input tell it to:
//   add SANDBOX COUNT MEMBERS   one record, from "type" on
//   deny SANDBOX RECORDS        that many refused reads, each of another file
//   read SANDBOX RECORDS        that many allowed reads, which go into batches
//   rotate                      closes the live segment, as also happens at 8 MiB
//   budget BYTES SHARE          compresses the closed segments, and prunes them to fit
// It answers each with the log's last sequence number.
#pragma once

#include "log/writer.h"

// Call it when standard input is readable. Fails at its end.
int scribe_serve(struct log_writer *log);
