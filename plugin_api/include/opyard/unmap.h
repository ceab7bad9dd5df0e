/* Lets the host unmap a plugin's code. Without this it stays until the process ends, and each new
 * file that a reload brings adds to the process's memory.
 *
 * The plugin answers this name and revision in oy_plugin.extension with any pointer but NULL. It so
 * promises that nothing leads into its code or data once close() has returned: no thread of its own
 * or of a library that it uses (OpenMP's and most drivers' outlive it), no callback that it left
 * with others, and no oy_memory without an `owner`. */
#ifndef OPYARD_UNMAP_H
#define OPYARD_UNMAP_H

#define OY_MAY_UNMAP "opyard.may_unmap"
#define OY_MAY_UNMAP_REVISION 1

#endif
