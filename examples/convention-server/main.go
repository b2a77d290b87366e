// Command convention-server serves the example convention over HTTPS.
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/belay/belay/examples/convention-server/hardening"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8443", "the address to serve on")
	certificate := flag.String("cert", "tls.crt", "the server's certificate")
	key := flag.String("key", "tls.key", "its key")
	flag.Parse()
	server := &http.Server{
		Addr:              *address,
		Handler:           http.HandlerFunc(hardening.Serve),
		ReadHeaderTimeout: 10 * time.Second,
	}
	log.Fatal(server.ListenAndServeTLS(*certificate, *key))
}
