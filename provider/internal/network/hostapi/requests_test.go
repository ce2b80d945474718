package hostapi

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const account = "/api/v1/namespaces/team/serviceaccounts/workflow"

func TestNoRequestThatCouldYieldACredentialReachesTheHost(t *testing.T) {
	const token, odd = "may not make a TokenRequest", "is not passed on"
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		for _, http2 := range []bool{true, false} {
			p.speak(http2)
			for request, why := range map[string]string{
				"POST " + account + "/token":                                             token,
				"POST " + account + "/token/":                                            token,
				"POST " + account + "/token?dryRun=All":                                  token,
				"POST " + account + "/%74oken":                                           token,
				"POST " + account + "%2Ftoken":                                           token,
				"POST " + account + "/token;a=b":                                         token,
				"PUT " + account + "/token/more":                                         token,
				"POST /API/v1/Namespaces/team/ServiceAccounts/a/Token":                   token,
				"POST /api/v1/watch/namespaces/team/serviceaccounts/a/token":             token,
				"POST /api/v1/namespaces/status/serviceaccounts/a/token":                 token,
				"POST /apis/example.com/v1/namespaces/team/serviceaccounts/a/token":      token,
				"POST " + account + "//token":                                            odd,
				"POST /" + account + "/token":                                            odd,
				"POST " + account + "/./token":                                           odd,
				"POST " + account + "%252Ftoken":                                         odd,
				"POST " + account + "%5Ctoken":                                           odd,
				"POST " + account + "%00/token":                                          odd,
				"POST " + configMaps + "/../serviceaccounts/workflow/token":              odd,
				"POST " + configMaps + "/%2e%2e/serviceaccounts/workflow/token":          odd,
				"POST /apis/certificates.k8s.io/v1/certificatesigningrequests":           "certificate",
				"PUT /apis/certificates.k8s.io/v1/certificatesigningrequests/a/approval": "certificate",
				"GET /api/v1/namespaces/team/pods/echo/proxy/":                           "as a proxy",
				"GET /api/v1/namespaces/team/services/https:web:443/proxy/a":             "as a proxy",
				"GET /api/v1/nodes/a/proxy/pods":                                         "as a proxy",
				"GET /api/v1/proxy/nodes/a":                                              "as a proxy",
				"GET /api/v1/watch":                                                      "no resource",
				"TRACE /":                                                                "only the methods",
			} {
				method, target, _ := strings.Cut(request, " ")
				w.Log(request)
				w.checkRefused(p.do(method, target, "{}"), 403, why)
			}
			w.checkRefused(p.do(http.MethodGet, configMaps, "", "impersonate-user", "admin"), 403, "may not impersonate")
			w.checkRefused(p.do(http.MethodGet, configMaps, "", "Impersonate-Extra-Scopes", "all"), 403, "may not impersonate")
		}
		w.checkRefused(p.do(http.MethodGet, configMaps, "", "Connection", "Upgrade", "Upgrade", "h2c"), 403, "only to WebSocket or SPDY")
		w.checkCounts(1, 0, 0)
	})
}

func TestOrdinaryRequestsArriveAsTheyWereSent(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		for _, request := range []string{
			"GET /", "GET /apis/", "GET /openapi/v3/api/v1?hash=AB", "GET " + account, "DELETE " + configMaps + "/proxy",
			"PUT " + configMaps + "/token", "GET /api/v1/namespaces/serviceaccounts/pods/token/log?follow=true",
			"GET /apis/certificates.k8s.io/v1/certificatesigningrequests", "POST /apis/authentication.k8s.io/v1/selfsubjectreviews",
			"PATCH /apis/rbac.authorization.k8s.io/v1/clusterroles/system:a%20b%3F?labelSelector=a%3Db%2Cc",
		} {
			method, target, _ := strings.Cut(request, " ")
			r := p.do(method, target, "content")
			w.checkOK(r)
			if got := w.lastReceived(); got.Method+" "+got.RequestURI != request || r.body != "content" {
				w.Errorf("%s arrived as %s %s with %q", request, got.Method, got.RequestURI, r.body)
			}
		}
		if p.do(http.MethodGet, configMaps+"%2F%61", ""); w.lastReceived().RequestURI != configMaps+"/a" {
			w.Errorf("the host got %s, and not the path that was checked", w.lastReceived().RequestURI)
		}
	})
}

func TestTheHostGetsItsOwnPodsTokenAndOnlyListedHeaders(t *testing.T) {
	inWorld(t, func(w *world) {
		for i, name := range []string{"one", "two"} {
			p := w.addPod(name)
			p.speak(false)
			w.checkOK(p.do(http.MethodGet, configMaps, "", "Accept", "application/json", "Accept-Encoding", "gzip", "User-Agent", "argoexec",
				"Authorization", "Bearer second", "Cookie", "a=b", "X-Remote-User", "admin", "X-Remote-Group", "system:masters", "Audit-Id", "forged",
				"Proxy-Authorization", "Basic YQ==", "X-Forwarded-For", "10.9.9.9", "X-Real-Ip", "10.9.9.9", "X-Http-Method-Override", "POST",
				"Connection", "Authorization", "Te", "trailers"))
			want := http.Header{
				"Accept": {"application/json"}, "Accept-Encoding": {"gzip"}, "User-Agent": {"argoexec"},
				"Authorization": {fmt.Sprint("Bearer host-secret-", name, "-", i+1)},
			}
			if diff := cmp.Diff(want, w.lastReceived().Header); diff != "" {
				w.Error(diff)
			}
		}
	})
}

func TestNeitherAnEchoNorARedirectTakesTheTokenAnywhere(t *testing.T) {
	inWorld(t, func(w *world) {
		write(w, &w.answer, func(rw http.ResponseWriter, r *http.Request) {
			token := r.Header.Get("Authorization")
			rw.Header().Set("Trailer", "X-Late")
			for _, name := range []string{"Authorization", "Set-Cookie", "X-Echo"} {
				rw.Header().Set(name, token)
			}
			rw.Header().Set("Warning", "299 - old")
			rw.Header().Set("Location", r.URL.Query().Get("to"))
			rw.WriteHeader(http.StatusTemporaryRedirect)
			rw.Header().Set("X-Late", token)
			rw.Header().Set(http.TrailerPrefix+"X-Unannounced", token)
		})
		p := w.addPod("step")
		for to, want := range map[string]string{"/openapi/v3?hash=1": "/openapi/v3?hash=1", "http://host/elsewhere": "", "//elsewhere/a": ""} {
			r := p.do(http.MethodGet, configMaps+"?to="+to, "")
			isWhole := r.code == http.StatusTemporaryRedirect && r.header.Get("Location") == want && r.header.Get("Warning") != ""
			if !isWhole || strings.Contains(fmt.Sprint(r), hostSecret) {
				w.Errorf("a redirect to %s came as %v", to, r)
			}
		}
		w.checkCounts(1, 1, 3)
	})
}

func TestATokenThatTheHostRejectsIsReplacedButNotForEachRequest(t *testing.T) {
	inWorld(t, func(w *world) {
		write(w, &w.answer, func(rw http.ResponseWriter, r *http.Request) {
			if token := r.Header.Get("Authorization"); strings.HasSuffix(token, "-1") {
				http.Error(rw, "bad "+token, http.StatusUnauthorized)
			}
		})
		p := w.addPod("step")
		for _, pause := range []time.Duration{0, 0, 10 * time.Second} {
			time.Sleep(pause)
			r := p.get()
			w.checkRefused(r, 503, "has not accepted the token")
			if strings.Contains(fmt.Sprint(r, w.logged(), w.scrape()), hostSecret) {
				w.Error("the token is in an answer, the log or the metrics")
			}
		}
		w.checkOK(p.get())
		w.checkCounts(1, 2, 4)
	})
}

func TestAPodIsToldWhyTheHostGivesNoToken(t *testing.T) {
	for _, c := range []struct {
		err  error
		code int
		why  string
	}{
		{apierrors.NewForbidden(corev1.Resource("serviceaccounts/token"), workflow, errors.New("no rule")), 503, "farnode doctor prints the missing rules"},
		{apierrors.NewNotFound(corev1.Resource("pods"), "step"), 403, "has gone from the host"},
		{errors.New("timeout"), 503, "has given no token of team/workflow"},
	} {
		inWorld(t, func(w *world) {
			p := w.addPod("step")
			write(w, &w.tokenErr, c.err)
			w.checkRefused(p.get(), c.code, c.why)
			w.checkRefused(p.get(), c.code, c.why)
			w.checkCounts(1, 1, 0)
			write(w, &w.tokenErr, nil)
			time.Sleep(refusalTTL)
			w.checkOK(p.get())
		})
	}
}

func TestAWriteIsToBeRepeatedOnlyIfItNeverReachedTheHost(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		write[error](w, &w.dialErr, &net.OpError{Op: "dial", Err: errors.New("refused")})
		w.checkRefused(p.do(http.MethodPost, configMaps, "{}"), 503, "does not answer")

		write(w, &w.dialErr, nil)
		write(w, &w.answer, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		w.checkRefused(p.get(), 503, "does not answer")
		if r := p.do(http.MethodPost, configMaps, "{}"); r.code != http.StatusServiceUnavailable || r.header.Get("Retry-After") != "" {
			w.Errorf("a write whose answer was lost got %v", r)
		}
	})
}
