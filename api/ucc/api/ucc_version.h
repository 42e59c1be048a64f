/* The version of the UCC interface that these headers describe, and Tutti's own. */
#ifndef TUTTI_API_UCC_VERSION_H
#define TUTTI_API_UCC_VERSION_H

#define UCC_VERSION_MAJOR_SHIFT 24
#define UCC_VERSION_MINOR_SHIFT 16
#define UCC_VERSION(major, minor) (((major) << UCC_VERSION_MAJOR_SHIFT) | ((minor) << UCC_VERSION_MINOR_SHIFT))

#define UCC_API_MAJOR 1
#define UCC_API_MINOR 8
#define UCC_API_VERSION UCC_VERSION(UCC_API_MAJOR, UCC_API_MINOR)
#define UCC_VERSION_STRING "1.8.0"

/* Defined only by Tutti's headers. */
#define TUTTI_VERSION_STRING "0.1.0"

#define UCC_GIT_REVISION "tutti-" TUTTI_VERSION_STRING

#endif
