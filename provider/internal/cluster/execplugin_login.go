package cluster

import (
	"errors"
	"net/http"
	"net/url"
)

// afterLogin starts a request's timeout once the exec plugin has answered. A person may take minutes to log in,
// and a command that gave up before would end the plugin each time.
type afterLogin struct {
	plugin  *execPlugin
	bounded *http.Client
}

func (a afterLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, err := a.plugin.credential(request.Context()); err != nil {
		return nil, err
	}
	response, err := a.bounded.Do(request)
	if withURL, is := errors.AsType[*url.Error](err); is {
		// The outer client adds the URL again.
		return nil, withURL.Err
	}
	return response, err
}
