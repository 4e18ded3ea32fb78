---
# None sets `enabled`, so a schedule that you switch off in AWX stays off.
- name: gpufleet every five minutes
  unified_job_template: gpufleet sweep
  rrule: DTSTART:20250106T000000Z RRULE:FREQ=MINUTELY;INTERVAL=5

- name: gpufleet every day
  unified_job_template: gpufleet doctor
  rrule: DTSTART:20250106T050200Z RRULE:FREQ=DAILY;INTERVAL=1

- name: gpufleet every Monday
  unified_job_template: gpufleet report
  rrule: DTSTART:20250106T060200Z RRULE:FREQ=WEEKLY;INTERVAL=1;BYDAY=MO
