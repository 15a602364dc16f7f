/* Opens paths that a target controls: for reading, and only regular files. These may block. */
#pragma once

/* Follows the link under /proc that `path` ends in. */
int safe_open(const char *path);

/* No link or `..` leads out of `root`. AT_FDCWD stands for our own root. */
int safe_open_in_root(int root, const char *path);
