/* Everything that Tutti adds to the UCC interface. */
#ifndef TUTTI_API_TUTTI_H
#define TUTTI_API_TUTTI_H

#include <ucc/api/tutti/growth.h>
#include <ucc/api/tutti/memory.h>
#include <ucc/api/tutti/messages.h>
#include <ucc/api/tutti/messenger.h>
#include <ucc/api/tutti/neighbors.h>
#include <ucc/api/tutti/progress.h>
#include <ucc/api/tutti/pucc.h>
#include <ucc/api/tutti/recovery.h>
#include <ucc/api/tutti/reproducible.h>
#include <ucc/api/tutti/standby.h>
#include <ucc/api/tutti/stream.h>
#include <ucc/api/tutti/tool.h>
#include <ucc/api/tutti/view.h>
#include <ucc/api/tutti/world.h>

/* Two more values of ucc_coll_type_t, with the arguments of an allreduce. Rank r gets the reduction of the operands of
 * ranks 0 to r from a scan, and of ranks 0 to r - 1 from an exscan, which leaves rank 0's dst as it was. */
#define TUTTI_COLL_TYPE_SCAN ((ucc_coll_type_t)UCC_BIT(16))
#define TUTTI_COLL_TYPE_EXSCAN ((ucc_coll_type_t)UCC_BIT(17))

#endif
