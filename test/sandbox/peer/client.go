package main

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	// timeout is longer than farnode waits for a new pod's address, so that a refusal is not taken for a hang.
	timeout     = 30 * time.Second
	dialTimeout = 5 * time.Second
)

var client = &http.Client{Timeout: timeout, Transport: &http.Transport{
	DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DisableKeepAlives: true,
	// The server's certificate is httptest's, which has none of the Services' names.
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true,
}}

func (p *peer) run(words []string) (string, error) {
	if len(words) < 2 {
		return "", errors.New("a command needs a name and an argument")
	}
	first, last := words[1], words[len(words)-1]
	switch words[0] {
	case "get":
		return get(words[1:])
	case "post":
		return post(first, last)
	case "stream":
		return "ok", stream(first)
	case "transfer":
		return "ok", transfer(first)
	case "abort":
		return "ok", abort(first)
	case "hold":
		return "ok", p.hold(first, last)
	case "ping":
		return "ok", p.ping(first)
	case "ready":
		p.unready.Store(first == "false")
		return "ok", nil
	default:
		return "", fmt.Errorf("there is no command %q", words[0])
	}
}

func get(addresses []string) (string, error) {
	var answers []string
	for _, address := range addresses {
		response, err := client.Get("http://" + address)
		if err != nil {
			return "", err
		}
		body, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return "", err
		}
		answers = append(answers, string(body))
	}
	return strings.Join(answers, " "), nil
}

func post(address, content string) (string, error) {
	response, err := client.Post("http://"+address, "application/json", strings.NewReader(content))
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	return string(body), errors.Join(err, response.Body.Close())
}

func stream(address string) error {
	body, send := io.Pipe()
	defer send.Close()
	response, err := client.Post("https://"+address, "application/octet-stream", body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for range 20 {
		if err := exchange(send, response.Body); err != nil {
			return err
		}
	}
	_ = send.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if status := response.Trailer.Get(statusTrailer); response.ProtoMajor != 2 || status != io.EOF.Error() {
		return fmt.Errorf("the stream ended in %s with the status %q", response.Proto, status)
	}
	return nil
}

// exchange sends one message, and waits for its echo.
func exchange(to io.Writer, from io.Reader) error {
	message := rand.Text()
	if _, err := io.WriteString(to, message); err != nil {
		return err
	}
	echo := make([]byte, len(message))
	if _, err := io.ReadFull(from, echo); err != nil {
		return err
	}
	if string(echo) != message {
		return fmt.Errorf("the echo of %q is %q", message, echo)
	}
	return nil
}

func dial(address string) (*net.TCPConn, error) {
	conn, err := net.DialTimeout("tcp", address, dialTimeout)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), conn.SetDeadline(time.Now().Add(timeout))
}

func transfer(address string) error {
	conn, err := dial(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	data := make([]byte, 4<<20)
	_, _ = rand.Read(data)
	go func() {
		// A failure shows in what comes back.
		_, _ = conn.Write(data)
		_ = conn.CloseWrite()
	}()
	echo, err := io.ReadAll(conn)
	if err != nil {
		return err
	}
	if rest, same := bytes.CutPrefix(echo, data); !same || string(rest) != endOfEcho {
		return fmt.Errorf("the echo of %d bytes differs, and has %d", len(data), len(echo))
	}
	return nil
}

func abort(address string) error {
	conn, err := dial(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := exchange(conn, conn); err != nil {
		return err
	}
	_, err = conn.Write(make([]byte, 64<<10))
	return errors.Join(err, conn.SetLinger(0))
}

func (p *peer) hold(id, address string) error {
	conn, err := dial(address)
	if err != nil {
		return err
	}
	p.held.Store(id, conn)
	return p.ping(id)
}

func (p *peer) ping(id string) error {
	held, found := p.held.Load(id)
	if !found {
		return fmt.Errorf("no connection is held as %q", id)
	}
	conn := held.(*net.TCPConn)
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	return exchange(conn, conn)
}
