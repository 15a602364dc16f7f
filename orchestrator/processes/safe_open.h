/*
 * Opens paths that a target controls: for reading, and only regular files. These may block, so they
 * are for workers. -ETIMEDOUT means that another worker is stuck there.
 */
#pragma once

/* Follows the link under /proc that `path` ends in. */
int safe_open(const char *path);

/* No link or `..` leads out of `root`. AT_FDCWD stands for our own root. */
int safe_open_in_root(int root, const char *path);

/* To be called before any use of an open file, closing included. Opening it has done so. */
int safe_approach(int fd);
