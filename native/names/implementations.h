/*
 * Names for the hidden functions that do an export's work in a stripped library: the variants
 * among which an IFUNC such as memcpy chooses, and the target of a vDSO export that is only a jump.
 */
#pragma once

#include "native/module.h"

/* Visits each such function under its export's name. */
void visit_implementations(struct module *module, elf_symbol_visitor *visit, void *context);
