package doctor

import (
	"context"
	"time"
)

// noticeableSkew is well above the second to which each clock is known.
const noticeableSkew = 30 * time.Second

func checkClocks(_ context.Context, d *Doctor) []Finding {
	if d.remote == nil {
		return nil
	}
	return judgeClocks(d.remote.Clock().Ahead() - d.Host.Clock().Ahead())
}

// judgeClocks only warns. farnode does not depend on the clocks, but what else reads a status on the host may.
func judgeClocks(remoteAhead time.Duration) []Finding {
	if remoteAhead.Abs() < noticeableSkew {
		return nil
	}
	direction := " ahead of"
	if remoteAhead < 0 {
		direction = " behind"
	}
	return []Finding{warn("the remote's clock is "+remoteAhead.Abs().String()+direction+" the host's, and so are the times in its statuses and logs",
		"have both clusters' machines keep their time by NTP")}
}
