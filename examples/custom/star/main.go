// Star finds the median of numbers that several members hold, by bisection: in each round the
// owner sends a guess, and each member answers how many of its numbers lie below that.
//
//	star owner PROFILE JOB MEMBERS
//	star member PROFILE JOB NUMBER...
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/consort-fl/consort/client"
)

const rounds, lowest, highest = 20, 0.0, 1000.0

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 || os.Args[1] != "owner" && os.Args[1] != "member" {
		log.Fatal("usage: star owner PROFILE JOB MEMBERS, or star member PROFILE JOB NUMBER...")
	}
	c, err := client.Open(os.Args[2], nil)
	if err == nil && os.Args[1] == "owner" {
		err = own(context.Background(), c, os.Args[3], os.Args[4])
	} else if err == nil {
		err = takePart(context.Background(), c.Job(os.Args[3]), os.Args[4:])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func own(ctx context.Context, c *client.Client, name, memberCount string) error {
	members, err := strconv.Atoi(memberCount)
	if err != nil {
		return err
	}
	definition := fmt.Sprintf("The median of numbers from %v to %v. Each member tells how many of its own lie below a guess.", lowest, highest)
	job, err := c.CreateCustomJob(ctx, client.Spec{Name: name, Topology: client.Star, Definition: []byte(definition)})
	if err != nil {
		return err
	}
	err = gather(ctx, job, client.MemberJoined, members, func(n *client.Notification) error {
		log.Println(n.Sender, "has joined")
		return nil
	})
	low, high := lowest, highest
	for round := 1; err == nil && round <= rounds; round++ {
		guess, below, all := (low+high)/2, 0, 0
		if _, err = job.Send(ctx, client.Message{Payload: strings.NewReader(fmt.Sprint(guess))}); err != nil {
			return err
		}
		err = gather(ctx, job, client.MemberUpdated, members, func(n *client.Notification) error {
			var theirsBelow, theirs int
			answer, err := n.Bytes(ctx)
			if err == nil {
				_, err = fmt.Sscan(string(answer), &theirsBelow, &theirs)
			}
			if below, all = below+theirsBelow, all+theirs; err != nil || round < rounds {
				return err
			}
			return job.AssignContribution(ctx, n.ID, float64(theirs))
		})
		if 2*below < all {
			low = guess
		} else {
			high = guess
		}
	}
	if err != nil {
		return err
	}
	return job.Stop(ctx, client.Message{Payload: strings.NewReader(fmt.Sprintf("%.2f", low))})
}

// gather hands over the next notifications of one kind.
func gather(ctx context.Context, job *client.Job, kind client.NotificationKind, count int, take func(*client.Notification) error) error {
	for count > 0 {
		n, err := job.Receive(ctx, 10*time.Minute)
		switch {
		case err != nil:
		case n.Kind == client.MemberLeft:
			err = fmt.Errorf("%s has left", n.Sender)
		case n.Kind == kind:
			count, err = count-1, take(n)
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

// takePart may be killed and started again at any moment: it acknowledges a round only
// after it has answered, and an answer's ID keeps it from being stored twice.
func takePart(ctx context.Context, job *client.Job, numbers []string) error {
	if err := job.Join(ctx); err != nil && !errors.Is(err, client.ErrAlreadyMember) && !errors.Is(err, client.ErrStopped) {
		return err
	}
	for {
		n, err := job.Receive(ctx, client.Forever)
		if err != nil {
			return err
		}
		payload, err := n.Bytes(ctx)
		switch {
		case err != nil:
		case n.Cancelled:
			return errors.New("the job was cancelled")
		case n.Kind == client.JobStopped:
			fmt.Printf("the median is %s\n", payload)
			return job.Acknowledge(ctx, n.ID)
		case n.Kind == client.RoundStarted:
			err = answer(ctx, job, n.Round, string(payload), numbers)
		}
		if err == nil {
			err = job.Acknowledge(ctx, n.ID)
		}
		if err != nil {
			return err
		}
	}
}

func answer(ctx context.Context, job *client.Job, round int, guessText string, numbers []string) error {
	guess, err := strconv.ParseFloat(guessText, 64)
	below := 0
	for i := 0; err == nil && i < len(numbers); i++ {
		var number float64
		if number, err = strconv.ParseFloat(numbers[i], 64); number < guess {
			below++
		}
	}
	if err == nil {
		_, err = job.Send(ctx, client.Message{ID: fmt.Sprint("round ", round), Round: round, Payload: strings.NewReader(fmt.Sprint(below, len(numbers)))})
	}
	return err
}
