package kubelet

import (
	"cmp"
	"sync"
)

// problems merges what is wrong with the port into one notice. The certificate
// comes first: without it no client gets far enough to meet the other.
type problems struct {
	notice func(problem string)

	mu                    sync.Mutex
	certificate, clientCA string
	// notified is the last problem that notice got, or nil before the first.
	notified *string
}

func (p *problems) setCertificate(problem string) { p.set(&p.certificate, problem) }
func (p *problems) setClientCA(problem string)    { p.set(&p.clientCA, problem) }

func (p *problems) set(field *string, problem string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*field = problem
	first := cmp.Or(p.certificate, p.clientCA)
	if p.notified == nil || *p.notified != first {
		p.notified = &first
		p.notice(first)
	}
}
