/* Fills in a layout from the JVM's own tables. What is lacking is left in `structs->missing`. */
#pragma once

#include "runtimes/java/layout.h"
#include "runtimes/java/vm_structs.h"

/* The release that users know it by: 7, 8, 9 and so on. */
u32 java_discover_version(struct vm_structs *structs);

void java_discover_layout(struct vm_structs *structs, struct java_layout *layout);

/* Needs the rest of the layout. */
void java_discover_continuations(struct vm_structs *structs, struct java_layout *layout);
