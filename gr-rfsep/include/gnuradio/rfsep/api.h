// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/attributes.h>

#ifdef gnuradio_rfsep_EXPORTS
#define RFSEP_API __GR_ATTR_EXPORT
#else
#define RFSEP_API __GR_ATTR_IMPORT
#endif
