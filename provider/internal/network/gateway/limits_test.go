package gateway

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

func TestNoMetadataServiceCountsAsAClusterAddress(t *testing.T) {
	for address, want := range map[string]bool{
		"fd00:ec2::254": false, "fd00:ec2::23%eth0": false, "fd20:ce::254": false, "::ffff:100.100.100.200": false, "168.63.129.16": false,
		"fd00:10:96::1": true, "100.100.100.201": true,
	} {
		if got := IsClusterAddress(netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

func TestManyStrangersTogetherCannotFillATunnel(t *testing.T) {
	g, stranger := New(t.Context(), Options{}), netip.MustParseAddr("10.0.0.1")
	waiting := 0
	for range tunnel.MaxStreams {
		stranger = stranger.Next()
		if g.countUnknown(stranger, 1) {
			waiting++
		}
	}
	if waiting != maxAllUnknown {
		t.Errorf("%d connections wait", waiting)
	}
}

func TestEachHostNamespaceHasAShareOfItsOwn(t *testing.T) {
	g, stream := New(t.Context(), Options{}), &tunnel.Stream{}
	got := []int{g.countShare(stream, "a", maxShare), g.countShare(stream, "b", 1), g.countShare(stream, "a", -maxShare)}
	if !slices.Equal(got, []int{maxShare, 1, 0}) || len(g.shares) != 1 {
		t.Errorf("the counts are %v, and %d are kept", got, len(g.shares))
	}
}
