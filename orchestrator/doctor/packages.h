#pragma once

/* The Debian package with the debug data of one of the host's files, or NULL. Free it. */
char *debug_package_of(const char *path);
