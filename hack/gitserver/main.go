// Command gitserver serves one repository over plain HTTP, for reading and with no login. The demo deploys from it.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec" //nolint:depguard // this is not part of stackop
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: gitserver ADDRESS REPOSITORY")
	}
	address, repository := os.Args[1], os.Args[2]
	http.HandleFunc("GET /{name}/info/refs", func(w http.ResponseWriter, r *http.Request) {
		const greeting = "# service=git-upload-pack\n"
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_, _ = fmt.Fprintf(w, "%04x%s0000", len("0000"+greeting), greeting)
		uploadPack(w, r, "--advertise-refs", repository)
	})
	http.HandleFunc("POST /{name}/git-upload-pack", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
		uploadPack(w, r, repository)
	})
	log.Fatal(http.ListenAndServe(address, nil))
}

// uploadPack stands in for git http-backend, which Alpine's git lacks.
func uploadPack(w io.Writer, r *http.Request, args ...string) {
	git := exec.CommandContext(r.Context(), "git", append([]string{"upload-pack", "--stateless-rpc"}, args...)...)
	git.Env = append(os.Environ(), "GIT_PROTOCOL="+r.Header.Get("Git-Protocol"))
	git.Stdin, git.Stdout, git.Stderr = r.Body, w, os.Stderr
	if err := git.Run(); err != nil {
		log.Print(err)
	}
}
