package tunnel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
)

// Version changes when a relay and a farnode of different builds could misunderstand each other.
const Version = 1

// The ports of a relay. Those that stand for host Services lie below the range that Linux picks a source port from.
const (
	// Port takes the tunnel, on loopback only.
	Port = 19998
	// HealthPort answers the readiness probe.
	HealthPort = 19999
	// FirstServicePort starts the ServicePorts ports that stand for host Services.
	FirstServicePort = 20000
	ServicePorts     = 4000
)

// Outbound is the purpose of every stream that a relay opens: a pod has connected to one of its ports.
// It has no field for a destination, so a relay cannot name an address on the host.
type Outbound struct {
	Port   uint16     `json:"port"`
	Source netip.Addr `json:"source"`
}

// Command is the purpose of a stream that farnode opens. Exactly one of Listen and Dial is set.
type Command struct {
	Version int `json:"version"`
	// Listen replaces the ports on which the relay accepts connections. It answers with why it cannot, or with nothing.
	Listen *[]uint16 `json:"listen,omitempty"`
	// Dial has the relay join the stream to a pod of the remote.
	Dial netip.AddrPort `json:"dial,omitzero"`
}

// OpenFor is Open with a purpose in JSON.
func OpenFor[Purpose Outbound | Command](session *Session, purpose Purpose) (*Stream, error) {
	data, err := json.Marshal(purpose)
	if err != nil {
		return nil, err
	}
	return session.Open(data)
}

// ParseCommand reads what farnode sent. Its error is the relay's answer.
func ParseCommand(purpose []byte) (Command, error) {
	var command Command
	if json.Unmarshal(purpose, &command) != nil || command.Version != Version {
		return Command{}, fmt.Errorf("this relay speaks version %d of the tunnel's protocol; give it the image that farnode runs", Version)
	}
	if listens := command.Listen != nil; listens == command.Dial.IsValid() {
		return Command{}, errors.New("a command must say either where to listen or what to dial")
	}
	return command, nil
}

// ParseOutbound reads what a relay sent. Its error quotes none of that.
func ParseOutbound(purpose []byte) (Outbound, error) {
	var outbound Outbound
	if json.Unmarshal(purpose, &outbound) != nil || !outbound.Source.IsValid() {
		return Outbound{}, errors.New("the relay did not say which port a connection is for and where it came from")
	}
	outbound.Source = outbound.Source.Unmap().WithZone("")
	return outbound, nil
}
