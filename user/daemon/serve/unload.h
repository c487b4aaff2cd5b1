#pragma once

// Takes picket out of the kernel. It first names and ends every sandbox, so that none goes on unconfined.
int unload(void);
