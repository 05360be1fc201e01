// Owner plays the owner's part in a star of ann and bob, and values each update at the accuracy that it reports.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/consort-fl/consort/client"
)

func main() {
	ctx := context.Background()
	job := must(must(client.Open(os.Args[1], nil)).CreateCustomJob(ctx, client.Spec{Name: "study", Topology: client.Star}))
	next := func(kind client.NotificationKind) (payload []byte) {
		n := must(job.Receive(ctx, time.Minute))
		if n.Kind != kind {
			log.Fatalf("%s came in place of %s", n.Kind, kind)
		}
		if payload = must(n.Bytes(ctx)); kind == client.MemberUpdated {
			check(job.AssignContribution(ctx, n.ID, must(strconv.ParseFloat(n.Metadata["accuracy"], 64))))
		}
		check(job.Acknowledge(ctx, n.ID))
		return payload
	}
	next(client.MemberJoined)
	next(client.MemberJoined)
	must(job.Send(ctx, client.Message{Payload: strings.NewReader("first")}))
	next(client.MemberUpdated)
	next(client.MemberUpdated)
	must(job.Send(ctx, client.Message{Payload: strings.NewReader("second"), To: "ann"}))
	check(job.Stop(ctx, client.Message{Payload: bytes.NewReader(next(client.MemberUpdated))}))
	fmt.Println(len(must(job.Lineage(ctx))), "rows")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
