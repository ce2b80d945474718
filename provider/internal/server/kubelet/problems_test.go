package kubelet

import (
	"slices"
	"testing"
)

func TestTheCertificatesProblemComesFirstAndNoneIsRepeated(t *testing.T) {
	var got []string
	p := &problems{notice: func(problem string) { got = append(got, problem) }}
	for _, step := range []struct {
		name    string
		set     func(string)
		problem string
		want    []string
	}{
		{"the first call, even with no problem", p.setClientCA, "", []string{""}},
		{"a problem with the certificate", p.setCertificate, "expired", []string{"expired"}},
		{"the same again", p.setCertificate, "expired", nil},
		{"a problem with the CA as well", p.setClientCA, "unreadable", nil},
		{"the certificate is renewed", p.setCertificate, "", []string{"unreadable"}},
		{"the CA is read", p.setClientCA, "", []string{""}},
	} {
		got = nil
		step.set(step.problem)
		if !slices.Equal(got, step.want) {
			t.Errorf("%s: got %q, want %q", step.name, got, step.want)
		}
	}
}
