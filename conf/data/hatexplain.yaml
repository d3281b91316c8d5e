name: hatexplain
