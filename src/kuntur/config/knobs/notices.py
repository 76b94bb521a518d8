"""Knobs of mail, and of the log of all jobs' events."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("MAIL", "path", "/usr/bin/mail", "The program that sends mail, as in 'mail -s SUBJECT ADDRESS'."),
    Knob("MAIL_FROM", "string", None, "The sender's address, given to that program with -r."),
    Knob("EMAIL_DOMAIN", "string", None, "The domain of users' addresses. By default UID_DOMAIN."),
    Knob("MAIL_MAX_PER_HOUR", "integer", "20", "The most mails that one user's jobs send in an hour."),
    Knob("CONDOR_ADMIN", "string", None, "The address that hears when a daemon dies or the store is full."),
    Knob("EVENT_LOG", "path", None, "A file that gets the events of all the jobs of an access point."),
    Knob("EVENT_LOG_USE_XML", "boolean", "false", "Write that file in XML."),
    Knob("EVENT_LOG_MAX_SIZE", "integer", "-1", "The bytes past which it is rotated; 0 never; -1 for MAX_EVENT_LOG."),
    Knob("MAX_EVENT_LOG", "integer", "1000000", "The older name of that size."),
    Knob("EVENT_LOG_MAX_ROTATIONS", "integer", "1", "How many rotated files are kept; with 0 it is never rotated."),
)
