// Payload is one end of a custom job that passes one file from its owner to a member. It prints its own peak memory.
//
//	payload send PROFILE FILE
//	payload receive PROFILE FILE
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/consort-fl/consort/client"
)

const jobName = "payload"

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: payload send|receive PROFILE FILE")
	}
	end := map[bool]func(context.Context, *client.Client, string) error{true: send, false: receive}[os.Args[1] == "send"]
	c, err := client.Open(os.Args[2], nil)
	if err == nil {
		err = end(context.Background(), c, os.Args[3])
	}
	status, statusErr := os.ReadFile("/proc/self/status")
	if err = errors.Join(err, statusErr); err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(status))
}

func send(ctx context.Context, c *client.Client, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	job, err := c.CreateCustomJob(ctx, client.Spec{Name: jobName, Topology: client.Star})
	if err == nil {
		_, err = job.Receive(ctx, client.Forever) // the member has joined
	}
	if err == nil {
		_, err = job.Send(ctx, client.Message{Payload: file})
	}
	return err
}

func receive(ctx context.Context, c *client.Client, path string) error {
	job := c.Job(jobName)
	for errors.Is(job.Join(ctx), client.ErrNotFound) {
		time.Sleep(50 * time.Millisecond)
	}
	n, err := job.Receive(ctx, client.Forever)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(n.Download(ctx, file), file.Close(), job.Acknowledge(ctx, n.ID))
}
