package leave

import (
	"context"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// removeLogClaim deletes the claim for kept logs only if join made it.
func (l *Leave) removeLogClaim(ctx context.Context) error {
	made, err := install.JoinsLogClaim(ctx, l.Host, l.Namespace, l.Owner.Node)
	if err != nil {
		return err
	}
	if made.Exists() {
		if err := made.Delete(ctx, l.Host.Dynamic); err != nil {
			return err
		}
		l.say("host: removed the claim %s that join made, with the logs on it", made.GetName())
	}
	if l.Installed == nil {
		return nil
	}
	claim := l.Installed.LogSpace().Volume.PersistentVolumeClaim
	if claim != nil && (!made.Exists() || claim.ClaimName != made.GetName()) {
		l.say("host: kept the claim %s, which join did not make; the node's logs are still on it", claim.ClaimName)
	}
	return nil
}
