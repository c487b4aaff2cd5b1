// Reads the fleet's stream for `picket events`, `report`, `replay` and `dashboard`.
#pragma once

// `picket-fleet read ...`, which only picket runs. `words` follow "read". Returns the exit status.
int reader_main(char **words);
