package workload

import "github.com/farnode/farnode/provider/internal/cluster"

// clocks are those of the two API servers. A timestamp on an object is written and judged by the clock of that object's cluster.
type clocks struct{ host, remote *cluster.Clock }

func (o Options) clocks() clocks { return clocks{o.Host.Clock(), o.Remote.Clock()} }
