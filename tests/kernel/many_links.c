// usage: many_links COUNT DIRECTORY...
// Fills each empty directory with COUNT names of one file.
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int index = 2; index < argc; index++) {
        int directory = open(argv[index], O_PATH | O_DIRECTORY);
        if (directory < 0 || close(openat(directory, "0", O_WRONLY | O_CREAT, 0644)) < 0)
            err(1, "%s", argv[index]);
        for (long number = strtol(argv[1], NULL, 10) - 1; number > 0; number--) {
            char name[32];
            snprintf(name, sizeof name, "%ld", number);
            if (linkat(directory, "0", directory, name, 0) < 0)
                err(1, "%s/%s", argv[index], name);
        }
        close(directory);
    }
    return 0;
}
