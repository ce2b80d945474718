package export

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
)

// refusing fails each request that has a record which isBad.
func refusing(why cause, isBad func(received) bool) func(*message) (*partial, error) {
	return func(m *message) (*partial, error) {
		if slices.ContainsFunc(flatten(m), isBad) {
			return nil, &failure{cause: why, message: "no thanks"}
		}
		return nil, nil
	}
}

func TestOnlyTheLineThatIsRefusedIsLostAndThatIsMarkedAndCounted(t *testing.T) {
	for _, why := range []cause{refusedContent, internalError, tooLarge} {
		inBubble(t, func(r *rig) {
			r.store.answerWith(refusing(why, func(line received) bool { return line.text == "line 700" }))
			r.write(r.batch("a", numbered(1000)...))
			r.write(r.batch("b", "1"))
			time.Sleep(10 * time.Minute)
			r.checkLines("a", slices.Delete(numbered(1000), 700, 701)...)
			r.checkLines("b", "1")
			_, marks := r.store.texts("a")
			if len(marks) != 1 || marks[0].attributes["k8s.pod.name"] != "a" || !strings.HasSuffix(marks[0].text, "1 lines of team/a: no thanks") {
				r.Errorf("cause %d: the marks are %v", why, marks)
			}
			if sent, refused := valueOf(r.sender.sent), valueOf(r.sender.refused); sent != 1000 || refused != 1 {
				r.Errorf("cause %d: %d lines count as sent, and %d as refused", why, sent, refused)
			}
		})
	}
}

func TestAPodThatIsRefusedAltogetherHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.store.answerWith(refusing(refusedContent, func(line received) bool { return line.attributes["k8s.pod.name"] == "a" }))
		r.write(r.batch("a", numbered(5000)...))
		r.write(r.batch("b", numbered(5000)...))
		time.Sleep(time.Second)
		r.checkLines("b", numbered(5000)...)
		if refused, requests := valueOf(r.sender.refused), r.store.count(); refused != 5000 || requests > 5*maxSearches {
			r.Errorf("%d lines count as refused, after %d requests", refused, requests)
		}
	})
}

func TestAReceiverThatRefusesEverythingLosesNothing(t *testing.T) {
	for _, why := range []cause{transient, refusedContent, internalError, tooLarge} {
		inBubble(t, func(r *rig) {
			r.store.failWith(&failure{cause: why, message: "no thanks"})
			r.write(r.batch("a", numbered(1000)...))
			time.Sleep(time.Hour)
			if problem := r.Problem(); problem != "no thanks" {
				r.Errorf("cause %d: the problem is %q", why, problem)
			}
			r.store.failWith(nil)
			time.Sleep(time.Minute)
			r.checkLines("a", numbered(1000)...)
		})
	}
}

func TestOneInternalErrorIsNotBlamedOnTheLine(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.store.answerWith(func(*message) (*partial, error) {
			r.store.failWith(nil)
			return nil, &failure{cause: internalError}
		})
		r.write(r.batch("a", "1"))
		time.Sleep(time.Minute)
		r.checkLines("a", "1")
	})
}

func TestRequestsShrinkToWhatTheReceiverTakes(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.store.answerWith(func(m *message) (*partial, error) {
			if proto.Size(m) > 100<<10 {
				return nil, &failure{cause: tooLarge}
			}
			return nil, nil
		})
		long := "x" + strings.Repeat("€", 350_000)
		r.write(r.batch("long", long))
		time.Sleep(time.Second)
		if pieces, _ := r.store.texts("long"); strings.Join(pieces, "") != long {
			r.Errorf("the %d pieces do not make the line", len(pieces))
		}
		failed := valueOf(r.sender.errors)
		r.write(r.batch("a", numbered(20_000)...))
		time.Sleep(time.Second)
		r.checkLines("a", numbered(20_000)...)
		if again := valueOf(r.sender.errors) - failed; again > 0 {
			r.Errorf("%d more requests were too large", again)
		}
	})
}

func TestAPartialSuccessIsCountedAndMarkedAndNotSentAgain(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.store.answerWith(func(*message) (*partial, error) { return &partial{RejectedLogRecords: 2, ErrorMessage: "too old"}, nil })
		r.write(r.batch("a", "1", "2", "3"))
		time.Sleep(time.Minute)
		r.checkLines("a", "1", "2", "3")
		_, marks := r.store.texts("a")
		if len(marks) != 1 || !strings.HasSuffix(marks[0].text, "2 lines of team/a: too old") || valueOf(r.sender.refused) != 2 {
			r.Errorf("%d lines count as refused, and the marks are %v", valueOf(r.sender.refused), marks)
		}
	})
}

func TestAReceiverGetsThePauseThatItAsksFor(t *testing.T) {
	inBubble(t, func(r *rig) {
		before := r.store.count()
		r.store.failWith(&failure{retryAfter: time.Minute})
		r.write(r.batch("a", "1"))
		time.Sleep(90 * time.Second)
		if requests := r.store.count() - before; requests != 2 {
			r.Errorf("%d requests in 90 s", requests)
		}
	})
}

func TestAWrongEndpointShowsBeforeTheFirstLine(t *testing.T) {
	for answer, want := range map[*failure]string{
		{message: "no such host"}:                                   "no such host",
		{cause: refusedContent, message: "HTTP to an HTTPS server"}: "HTTP to an HTTPS server",
		{cause: refusedContent, message: "empty", speaksOTLP: true}: "",
	} {
		inBubble(t, func(r *rig) {
			r.stop()
			r.store.failWith(answer)
			r.start()
			if time.Sleep(time.Minute); r.Problem() != want {
				r.Errorf("the problem is %q, want %q", r.Problem(), want)
			}
		})
	}
}
