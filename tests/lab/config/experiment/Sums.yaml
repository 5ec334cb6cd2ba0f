defaults: [{site: local}]
study: sums:STUDY
