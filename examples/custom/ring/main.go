// Ring adds up whole numbers that several members hold. The owner starts the total at a random
// mask, each member adds its number and passes it on, and the owner takes the mask off again.
// So no member learns another's number; the coordinator, which sees every message, could.
//
//	ring owner PROFILE JOB MEMBERS
//	ring member PROFILE JOB NUMBER
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"github.com/consort-fl/consort/client"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 || os.Args[1] != "owner" && os.Args[1] != "member" {
		log.Fatal("usage: ring owner PROFILE JOB MEMBERS, or ring member PROFILE JOB NUMBER")
	}
	role := map[bool]func(context.Context, *client.Client, string, int64) error{true: own, false: takePart}[os.Args[1] == "owner"]
	number, numberErr := strconv.ParseInt(os.Args[4], 10, 64)
	c, err := client.Open(os.Args[2], nil)
	if err = errors.Join(numberErr, err); err == nil {
		err = role(context.Background(), c, os.Args[3], number)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func own(ctx context.Context, c *client.Client, name string, members int64) error {
	job, err := c.CreateCustomJob(ctx, client.Spec{Name: name, Topology: client.Ring, Definition: []byte("Add your number to the total, and pass it on.")})
	if err != nil {
		return err
	}
	mask := int64(rand.Uint64())
	return follow(ctx, job, func(n *client.Notification, total int64) (done bool, err error) {
		switch n.Kind {
		case client.MemberJoined:
			log.Println(n.Sender, "has joined")
			if members--; members == 0 {
				_, err = job.Send(ctx, carrying(mask))
			}
		case client.MemberUpdated: // from the last in the ring
			return true, job.Stop(ctx, carrying(total-mask))
		case client.MemberLeft:
			err = fmt.Errorf("%s has left, perhaps with the total", n.Sender)
		}
		return false, err
	})
}

func takePart(ctx context.Context, c *client.Client, name string, number int64) error {
	job := c.Job(name)
	if err := job.Join(ctx); err != nil {
		return err
	}
	return follow(ctx, job, func(n *client.Notification, total int64) (done bool, err error) {
		switch n.Kind {
		case client.RoundStarted, client.MemberUpdated: // from the owner, or from the member before
			_, err = job.Send(ctx, carrying(total+number))
		case client.JobStopped:
			fmt.Println("the total is", total)
		}
		return n.Kind == client.JobStopped, err
	})
}

func carrying(total int64) client.Message {
	return client.Message{Payload: strings.NewReader(strconv.FormatInt(total, 10))}
}

// follow hands over each notification, with the number that it carries.
func follow(ctx context.Context, job *client.Job, handle func(n *client.Notification, total int64) (done bool, err error)) error {
	for done := false; !done; {
		n, err := job.Receive(ctx, client.Forever)
		if err != nil {
			return err
		}
		if n.Cancelled {
			return errors.New("the job was cancelled")
		}
		var total int64
		payload, err := n.Bytes(ctx)
		if err == nil && n.Size > 0 {
			total, err = strconv.ParseInt(string(payload), 10, 64)
		}
		if err == nil {
			done, err = handle(n, total)
		}
		if err == nil {
			err = job.Acknowledge(ctx, n.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
