// Between picket, which reads the log with the caller's rights, and picket-web, which speaks HTTP with none.
//
// picket-web's standard input is a socket to picket. For a page it carries records, one a line, and lines
// of WEB_STATUS_MARK and an object with "sources", "filters", "fleet", "state" and "skipped"; nothing goes
// back. For metrics, picket answers each byte it gets with the text and a NUL. So picket parses nothing that
// a client chose.
#pragma once

#define WEB_LISTENER 3
#define WEB_STATUS_MARK '#'

// picket-web's one argument.
#define WEB_DASHBOARD "dashboard"
#define WEB_REPORT "report"
#define WEB_METRICS "metrics"

#define WEB_READING "reading"
#define WEB_FOLLOWING "following"
#define WEB_NO_DAEMON "no-daemon"
#define WEB_NO_SERVER "no-server"
#define WEB_COMPLETE "complete"
