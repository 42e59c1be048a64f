/* Everything that Tutti adds to the UCC interface. */
#ifndef TUTTI_API_TUTTI_H
#define TUTTI_API_TUTTI_H

#include <ucc/api/tutti/progress.h>
#include <ucc/api/tutti/pucc.h>
#include <ucc/api/tutti/recovery.h>
#include <ucc/api/tutti/standby.h>
#include <ucc/api/tutti/stream.h>
#include <ucc/api/tutti/tool.h>
#include <ucc/api/tutti/view.h>
#include <ucc/api/tutti/world.h>

#endif
